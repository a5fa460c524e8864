"""Covering arrays: few rows in which every valid combination of levels of any t parameters occurs.

Inside this package a row holds level numbers, with `FREE` for a cell not yet chosen, and has one extra column that is
always 0. Combinations of columns are padded with that column, so that mixed strengths need no code of their own.
"""
