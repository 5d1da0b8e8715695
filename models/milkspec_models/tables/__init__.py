"""The one place that reads tables: `files` for any table, `reading` for spectra, `lab` for labs.

A file becomes a `TextTable`. Each later step takes the columns that it understands, and adds its
notes to the table. What no step took is reported to the user.
"""
