"""Writes the sample JPEG files in this folder with Pillow. Run make_files.py afterwards."""

import os

import numpy as np
from PIL import Image

os.chdir(os.path.dirname(os.path.abspath(__file__)))

rows, columns = np.mgrid[:13, :19]
picture = Image.fromarray(np.uint8(np.dstack([rows * 19, columns * 13, 250 - rows * columns])))
picture.save("baseline.jpg")
picture.save("progressive.jpg", progressive=True)
picture.convert("L").save("grey.jpg")
picture.convert("CMYK").save("cmyk.jpg")
