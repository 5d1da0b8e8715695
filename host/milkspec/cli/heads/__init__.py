"""Run heads"""
