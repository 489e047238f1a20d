# The host side of data sets.
