"""Reading the tables that conveners keep, in CSV or xlsx. `translation` is the way in."""
