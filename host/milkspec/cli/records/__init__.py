"""Keep records"""
