"""The results of many fits."""
