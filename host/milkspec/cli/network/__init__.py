"""Connect heads"""
