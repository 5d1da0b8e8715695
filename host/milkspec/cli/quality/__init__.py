"""Control quality"""
