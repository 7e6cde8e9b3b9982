"""The backend of the posterior primitives for literal observations alone.

S0's likelihood is a product over meanings, so no language needs an index. Sums, draws and maxima
are computed for the families of families.py; backend.py combines them under the class prior.
"""
