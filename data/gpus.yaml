# GPU models by architecture. When one is typed, these do not matter: letter case, spaces, the brand, a leading
# RTX or GTX, and words for its memory, its form or its edition, such as SXM4, 80GB, Laptop, Ti or Super.
# Messages call an architecture by its first model.
models:
  sm_35: [K40, K20, K20c, K20m, K20X, K20Xm, K40c, K40m]
  sm_37: [K80]
  sm_50: [GTX 750, M10]
  sm_52: [M60, M4, M6, M40, GTX 950, GTX 960, GTX 970, GTX 980, GTX Titan X, Quadro M4000, Quadro M5000, Quadro M6000]
  sm_53: [Jetson Nano, Jetson TX1]
  sm_60: [P100, Quadro GP100]
  sm_61: [GTX 1080, P4, P6, P40, GT 1030, GTX 1050, GTX 1060, GTX 1070, Titan Xp, Titan X Pascal, Quadro P400, Quadro P600,
          Quadro P620, Quadro P1000, Quadro P2000, Quadro P2200, Quadro P4000, Quadro P5000, Quadro P6000, MX150, MX250, MX350]
  sm_62: [Jetson TX2]
  sm_70: [V100, V100S, Titan V, Quadro GV100]
  sm_72: [Xavier]
  sm_75: [T4, T4G, T400, T500, T550, T600, T1000, T1200, Quadro T1000, Quadro T2000, GTX 1630, GTX 1650, GTX 1660, RTX 2060,
          RTX 2070, RTX 2080, Titan RTX, Quadro RTX 3000, Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000,
          Quadro RTX 8000, RTX 8000, MX450, MX550, T10]
  sm_80: [A100, A100X, A30, A30X, A800]
  sm_86: [RTX 3090, A2, A10, A10G, A16, A40, RTX A400, RTX A500, RTX A1000, RTX A2000, RTX A3000, RTX A4000, RTX A4500, RTX A5000,
          RTX A5500, RTX A6000, RTX 2050, RTX 3050, RTX 3060, RTX 3070, RTX 3080, MX570, A10M]
  sm_87: [Orin, Orin Nano]
  sm_89: [L4, L2, L20, L40, L40S, RTX 500 Ada, RTX 1000 Ada, RTX 2000 Ada, RTX 2000E Ada, RTX 3000 Ada, RTX 3500 Ada, RTX 4000 Ada,
          RTX 4500 Ada, RTX 5000 Ada, RTX 5880 Ada, RTX 6000 Ada, RTX 4050, RTX 4060, RTX 4070, RTX 4080, RTX 4090]
  sm_90: [H100, H200, H20, H800, GH200]
  sm_100: [B200, B100, GB200]
  sm_103: [B300, GB300]
  sm_107: [R200, R100, VR200]
  sm_110: [Thor, Jetson T4000, Jetson T5000]
  sm_120: [RTX 5090, RTX PRO 500, RTX PRO 1000, RTX PRO 2000, RTX PRO 3000, RTX PRO 4000,
           RTX PRO 4500, RTX PRO 5000, RTX PRO 6000, RTX 5050, RTX 5060, RTX 5070,
           RTX 5080]
  sm_121: [DGX Spark, GB10]

# These come only with an Arm processor. So does every Tegra chip.
arm_only: [GH200, GB200, GB300, VR200, DGX Spark, GB10]

# A generation stands for its architectures in cards.
generations:
  Kepler: [sm_35, sm_37]
  Maxwell: [sm_50, sm_52]
  Pascal: [sm_60, sm_61]
  Volta: [sm_70]
  Turing: [sm_75]
  Ampere: [sm_80, sm_86]
  Ada: [sm_89]
  Ada Lovelace: [sm_89]
  Hopper: [sm_90]
  Blackwell: [sm_100, sm_103, sm_120]
  Rubin: [sm_107]
