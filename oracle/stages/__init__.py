"""Stages that several backends share: building the source model, and exporting it."""
