"""Fetch, prove, rebuild and audit datasets within their terms."""
