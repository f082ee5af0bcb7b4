"""The test harness: real servers, real workers, and ways to wait for them."""
