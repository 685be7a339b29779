"""A profile's key, sealed parcels, and the calls to a hub. One machine alone loads none of it."""
