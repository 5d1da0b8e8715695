"""Cameras"""
