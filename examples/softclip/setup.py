"""A PyTorch extension with one kernel."""

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="softclip",
    version="1.0",
    packages=["softclip"],
    ext_modules=[CUDAExtension("softclip._ops", ["softclip.cu"])],
    cmdclass={"build_ext": BuildExtension},
    install_requires=["torch"],
)
