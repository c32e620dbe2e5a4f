"""Read and write binned models in HS3, the HEP Statistics Serialization Standard, as ROOT uses it."""
