"""Bartlett-corrected inference, in the style of `pyhf.infer`."""
