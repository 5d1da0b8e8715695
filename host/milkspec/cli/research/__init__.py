"""Study and export models"""
