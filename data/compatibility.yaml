# A cell whose versions match both ranges of a rule is skipped, with the rule's text.
# The rules follow NVIDIA's cuDNN support matrices. Within one major CUDA version they rely on minor-version
# compatibility, so cuDNN 8.0.5, built for CUDA 11.0, is allowed with 11.8.
- {cuda: "<11", rule: the payload needs CUDA 11 or later}
- {cudnn: "<8", rule: the payload needs cuDNN 8 or later}
- {cuda: ">=12", cudnn: "<8.8", rule: CUDA 12 needs cuDNN 8.8 or later}
- {cuda: ">=13", cudnn: "<9.12", rule: CUDA 13 needs cuDNN 9.12 or later}
- {cuda: "<12", cudnn: ">=9.11", rule: cuDNN 9.11 dropped CUDA 11}
# These hold only where that library is linked statically.
- {static: cudnn, cuda: "<11.3", cudnn: ">=8.4, <8.9", rule: static cuDNN 8.4 and later needs CUDA 11.3 or later}
- {static: cudnn, cuda: "<11.8", cudnn: ">=8.9", rule: static cuDNN 8.9 and later needs CUDA 11.8 or later}
- {static: cudnn, cuda: ">=12, <12.2", cudnn: ">=8.9.5, <9", rule: static cuDNN 8.9.5 to 8.9.7 for CUDA 12 needs CUDA 12.2 or later}
- {static: cudnn, cuda: ">=12, <12.3", cudnn: "9.0", rule: static cuDNN 9.0 for CUDA 12 needs CUDA 12.3 or later}
# This holds only with `archs` too. PyTorch's build scripts of that time record the crash.
- {static: cudnn, pruned: true, cuda: "11.1", rule: the nvprune of CUDA 11.1 crashes on cuDNN; use CUDA 11.2 or later}
# These hold where the architectures axis has such an SM.
- {sm: "<50", cuda: ">=12", rule: nvcc dropped sm_35 and sm_37 in CUDA 12}
- {sm: "<75", cuda: ">=13", rule: nvcc dropped the architectures before sm_75 in CUDA 13}
- {sm: ">=86", cuda: "<11.1", rule: nvcc has sm_86 from CUDA 11.1 on}
- {sm: ">=89", cuda: "<11.8", rule: nvcc has sm_89 and sm_90 from CUDA 11.8 on}
- {sm: ">=100", cuda: "<12.8", rule: nvcc has sm_100 and sm_120 from CUDA 12.8 on}
- {sm: "103", cuda: "<12.9", rule: nvcc has sm_103 from CUDA 12.9 on}
- {sm: "121", cuda: "<12.9", rule: nvcc has sm_121 from CUDA 12.9 on}
- {sm: "107", cuda: "<13.4", rule: nvcc has sm_107 from CUDA 13.4 on}
- {sm: "101", cuda: ">=13", rule: CUDA 13 calls it sm_110}
- {sm: "110", cuda: "<13", rule: nvcc has sm_110 from CUDA 13 on}
