"""`oracle check`: is a whole model equivalent on a backend, and if not, which op is at fault?"""
