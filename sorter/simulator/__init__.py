"""A drawn machine with known truth, for the demo, the benchmark and the tests."""
