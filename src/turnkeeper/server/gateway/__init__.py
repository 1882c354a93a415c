"""The routes that speak providers' protocols, with memory and exactly-once turns."""
