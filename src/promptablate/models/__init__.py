"""Providers, stored replies, retries and limits."""
