"""Tactical analysis: shot patterns, player statistics and rally filters."""
