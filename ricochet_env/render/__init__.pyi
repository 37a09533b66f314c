from .raster import to_gif as to_gif, to_image as to_image, to_pixels as to_pixels
from .svg import to_svg as to_svg
from .text import to_text as to_text
