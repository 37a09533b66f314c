"""The interface of `ricochet play`. `solo` and `match` say what keys do, and `app` puts that on screen."""
