"""Try it without hardware"""
