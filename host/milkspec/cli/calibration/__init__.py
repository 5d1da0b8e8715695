"""Calibrate"""
