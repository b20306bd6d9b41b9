# The least NVIDIA driver for each thing that GPU code can need. A bare number is a release branch.
# What is newer than these tables is not known, and passes on no driver.

# From the release history in NVIDIA's PTX manual. A driver compiles no PTX of a later version than its own.
ptx: {6.0: 384, 6.1: 387, 6.2: 396, 6.3: 410, 6.4: 418, 6.5: 440, 7.0: 450, 7.1: 455, 7.2: 460, 7.3: 465, 7.4: 470,
      7.5: 495, 7.6: 510, 7.7: 515, 7.8: 520, 8.0: 525, 8.1: 530, 8.2: 535, 8.3: 545, 8.4: 550, 8.5: 555, 8.6: 565,
      8.7: 570, 8.8: 575, 9.0: 580, 9.1: 590, 9.2: 595, 9.3: 610, 9.4: 615, 9.5: 620}
# By the toolkit that made a cubin. From CUDA 11 on, any driver of the same major version loads it.
cubin: {9.0: 384, 9.1: 387, 9.2: 396, 10.0: 410, 10.1: 418, 10.2: 440, 11.0: 450, 12.0: 525, 13.0: 580}
# The branch of the first toolkit that knew the architecture.
gpu: {sm_70: 384, sm_72: 384, sm_75: 410, sm_80: 450, sm_86: 455, sm_87: 470, sm_88: 580, sm_89: 520, sm_90: 520,
      sm_100: 570, sm_101: 570, sm_103: 575, sm_107: 615, sm_110: 570, sm_120: 570, sm_121: 575}
# The last branch that supports the architectures up to this one.
last: {sm_37: 470, sm_72: 580}
# The branch that came with each toolkit. nvidia-smi shows the toolkit as the driver's "CUDA Version".
cuda: {10.0: 410, 10.1: 418, 10.2: 440, 11.0: 450, 11.1: 455, 11.2: 460, 11.3: 465, 11.4: 470, 11.5: 495, 11.6: 510,
       11.7: 515, 11.8: 520, 12.0: 525, 12.1: 530, 12.2: 535, 12.3: 545, 12.4: 550, 12.5: 555, 12.6: 560, 12.8: 570,
       12.9: 575, 13.0: 580, 13.1: 590, 13.2: 595, 13.3: 610, 13.4: 615, 13.5: 620}
# The oldest architecture that each major version of CUDA compiles for.
oldest_target: {11.0: sm_35, 12.0: sm_50, 13.0: sm_75}
# Older drivers call such an entry of a fatbin an invalid image.
zstd: 550.54.14
# The branch of the first nvcc that has --concat.
concat: 615
# From CUDA 13.2 on, an Orin runs the cubins of sm_80 and sm_86.
orin_inherits: 595
