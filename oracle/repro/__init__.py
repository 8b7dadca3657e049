"""Standalone scripts that show a finding with only the frameworks."""
