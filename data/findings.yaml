# What `matrix help FINDING` prints, by group. docs/reference/findings.md is made from this.
# A meaning's first sentence stands alone in the list. `acceptable` ones may be accepted in a package's limits.

GPUs and drivers:
  no-code-for-gpu:
    meaning: >-
      A file has no code for a GPU that you named. Its kernels fail there with "no kernel image is available". This is an
      error. `prune` gives it as a warning for a file that the GPU does not need.
    example: bitsandbytes 0.46.0 has no code for the V100 in libbitsandbytes_cuda128.so.
    fix: >-
      Add the GPU to the build, as with -gencode arch=compute_70,code=sm_70, CMAKE_CUDA_ARCHITECTURES or
      TORCH_CUDA_ARCH_LIST. If the package is not yours, install a build of it that has this GPU.
    acceptable: true
  ptx-only-for-gpu:
    meaning: >-
      A file has only PTX for a GPU that you named. The driver compiles PTX at first use, which can take minutes, and it
      must be as new as the PTX. This is a warning.
    example: A library that was built with `8.0+PTX` is checked with `--gpu H100`.
    fix: Add the GPU's own architecture to the build.
    acceptable: true
  no-own-cubins:
    meaning: >-
      A static NVIDIA library has its assembled kernels for sm_70 and none for the T4. The T4 could run them, but the
      library chooses kernels by the GPU's model, so its calls fail. This is an error when you name the T4.
    example: cuBLAS was cut with `nvprune -arch sm_70`, and the wheel is checked with `--gpu T4`.
    fix: Keep sm_75 when you prune the archives.
    acceptable: true
  driver-too-old:
    meaning: >-
      The driver cannot load a file's code. A driver loads no cubin of a later major version of CUDA, no PTX that is newer
      than itself, and no compression that it does not know. This is an error, or a note if it holds for few kernels.
    example: PyTorch 2.11 is built for CUDA 13, which needs driver 580, and the machine has driver 535.
    fix: Upgrade the driver, or use a build for an older CUDA. If only PTX is at fault, ship a cubin for the GPU.
    acceptable: true
  driver-not-known:
    meaning: >-
      The code is newer than the tables of this release of matrix. It is not known which driver loads it, so it passes on
      none. This is a warning.
    example: A wheel was built with a CUDA that came out after your copy of matrix.
    fix: Upgrade matrix.
    acceptable: true
  gpu-retired:
    meaning: >-
      NVIDIA's newer drivers no longer support a GPU that you named. Either your driver is too new for it, or the code
      needs a driver that is. This is an error.
    example: A V100 is checked with `--driver 590`, and branch 580 is the last that supports it.
    fix: Use the last driver that supports the GPU, and ship cubins from a CUDA which that driver loads.
    acceptable: true
  compiler-lacks-gpu:
    meaning: >-
      The package compiles kernels at run time, with an NVRTC that does not know a GPU that you named. This is an error.
    example: CuPy with NVRTC 12.6 is checked with `--gpu B200`, which needs NVRTC 12.8.
    fix: Install a newer NVRTC for a new GPU, or a build for an older CUDA for an old one.
    acceptable: true

Loading:
  missing-library:
    meaning: >-
      A file needs a library that nothing provides, so loading fails with "cannot open shared object file". For a wheel
      this is a warning, since the user's machine may have it. It is an error with --here, and for a part of a bundled library.
    example: onnxruntime-gpu 1.18.0 needs libcublasLt.so.11, and declares no package that has it.
    fix: Bundle the library, or depend on the package that has it. On your own machine, install it.
    acceptable: true
  external-library:
    meaning: A library of the CUDA toolkit, or one that only an optional part needs, is left to the user's machine. This is a note.
    example: An optional plug-in links to a library that the package does not bring.
    fix: Tell your users what they must install.
    acceptable: true
  not-on-search-path:
    meaning: >-
      A needed library is there, but no search path leads to it. This is a warning, and an error with --here.
    example: pip installed libcudnn.so.9 in nvidia/cudnn/lib, and the file that needs it has no RPATH to that folder.
    fix: Link with an RPATH that starts with $ORIGIN. On your own machine, add the folder to LD_LIBRARY_PATH.
    acceptable: true
  undefined-symbol:
    meaning: >-
      A file needs a function or a variable that its libraries do not have. The cause says so where the two were built with
      different ABIs of std::string. This is an error.
    example: torchtext 0.18.0 was built for PyTorch 2.3, and is installed beside PyTorch 2.8.
    fix: Build it against the version that it is used with, and pin that version among its dependencies.
    acceptable: true
  missing-version:
    meaning: >-
      A file needs a symbol version that its library does not have, so loading fails with "version not found". This is an error.
    example: libcusparse.so.12 from CUDA 12.4 is loaded with libnvJitLink.so.12 from CUDA 12.1.
    fix: Take both files from one release. Check that LD_LIBRARY_PATH does not lead to an older copy.
    acceptable: true
  newer-than-tag:
    meaning: >-
      A wheel needs a newer glibc or libstdc++ than its manylinux tag promises. pip installs it on systems where it cannot
      load. This is an error.
    example: torchtext 0.18.0 is tagged manylinux1, and needs the libstdc++ of manylinux_2_17.
    fix: Build it in the manylinux image of its tag, or give it the tag that the finding names.
    acceptable: true
  executable-stack:
    meaning: A library asks for an executable stack, which glibc refuses from version 2.41 on. This is an error.
    example: ctranslate2 4.5.0 fails with "cannot enable executable stack" on Debian 13.
    fix: Link with -Wl,-z,noexecstack, or run `patchelf --clear-execstack` on the file.
    acceptable: true
  wrong-processor:
    meaning: A file is for another processor than its package, the machine or a GPU that you named. This is an error.
    example: An x86-64 wheel is checked with `--gpu GH200`, which comes only with an Arm processor.
    fix: Build it for that processor.
    acceptable: true
  overwritten-file:
    meaning: >-
      Two packages install different libraries at one path, so the one that is installed later wins. This is an error.
    example: nvidia-nccl-cu12 and nvidia-nccl-cu13 both install nvidia/nccl/lib/libnccl.so.2.
    fix: Uninstall both, and then install the one that you need again.
    acceptable: true
  mixed-versions:
    meaning: >-
      The parts of cuDNN or cuBLAS differ in version. They call each other through interfaces that change with each release.
      This is an error.
    example: A wheel bundles libcudnn.so.9 from cuDNN 9.1, and the environment has the other parts from 9.10.
    fix: Take every file of the library from one package.
    acceptable: true
  shadowed-library:
    meaning: >-
      A library is there in several builds, and a process loads only the first that it finds. This is a warning, or a note
      if the copies are alike or unused.
    example: LD_LIBRARY_PATH leads to the system's cuDNN, which is loaded in place of the one that pip installed.
    fix: Keep one copy, or take the other one's folder out of LD_LIBRARY_PATH.
    acceptable: true
  unmet-requirement:
    meaning: >-
      With --here, a GPU package is installed in another version than the package that uses it asks for. This is a warning.
    example: Installing JAX replaced the nvidia-cudnn-cu12 that PyTorch pins.
    fix: Run the `pip install` command that the finding gives, or give each framework an environment of its own.
  no-gpu:
    meaning: With --here, nvidia-smi found no GPU. This is an error.
    example: A container was started without `--gpus all`.
    fix: Make nvidia-smi work first. To judge for another machine, name its GPU and driver with --gpu and --driver.
  stub-driver:
    meaning: With --here, the CUDA toolkit's stub would be loaded in place of the driver. This is an error.
    example: LD_LIBRARY_PATH holds /usr/local/cuda/lib64/stubs, and calls fail with "CUDA driver is a stub library".
    fix: Take that folder out of LD_LIBRARY_PATH. The stubs are only for linking.
  heuristic-missing:
    meaning: >-
      cuDNN 9 is there without libcudnn_heuristic. It then takes fallback engines with no error, of which some are several
      times slower and one computes wrong values. This is a warning.
    example: A packager removed libcudnn_heuristic.so.9 to save 61 MB.
    fix: Ship the library, or check your own program without it on each GPU, with `matrix run --axis drop=none,heuristic`.
    acceptable: true

Size and packaging:
  over-budget:
    meaning: The package is larger than its size budget. A wheel counts with its compressed size. This is an error.
    example: cufinufft 2.5.0 takes 114.5 MB, and `--size-budget pypi` allows 104.9 MB.
    fix: Run `matrix prune` with the same --size-budget, or see what each cut would save with `matrix inspect --savings`.
    acceptable: true
  duplicate-copy:
    meaning: Two files hold the same GPU code. This is a warning.
    example: A symbolic link became a second copy of a library when the wheel was packed.
    fix: Ship one copy, under the name that the loader asks for.
    acceptable: true
  partial-copy:
    meaning: >-
      Two files share 1 MB of GPU code, or a quarter of it. This is a warning, or a note among NVIDIA's own files.
    example: Two extension modules each link cuBLAS statically.
    fix: Link the library into one shared library that the others call, or link it dynamically.
    acceptable: true
  unused-library:
    meaning: No binary of yours links to a bundled library or holds its name. This is a note.
    example: A wheel bundles all of a toolkit's libraries, and never uses cuFFT.
    fix: Leave it out with `matrix prune --leave-out`, unless a script loads it.
    acceptable: true
  vendor-symbols-exported:
    meaning: >-
      Your file exports functions of an NVIDIA library that is linked into it. Another copy of that library in the same
      process can then get these functions in place of its own. This is a warning.
    example: A library that links cuDNN statically exports cudnnCreate.
    fix: Link with -Wl,--exclude-libs,ALL, or with a version script that lists only your own symbols.
    acceptable: true
  near-2gib:
    meaning: >-
      Your file spans 85% of the 2 GiB that 32-bit relocations reach. Past that, the link fails with "relocation truncated
      to fit". This is a warning.
    example: One more architecture would take a library of 1.9 GB past the limit.
    fix: Drop architectures, compress the fatbins, split the library, or link NVIDIA's libraries dynamically.
    acceptable: true

What could not be read or checked:
  not-checked:
    meaning: A check could not be made, so the verdict says nothing about it. This is a note.
    example: A wheel takes symbols from PyTorch, which is not among the inputs.
    fix: Add the missing package as another input, or pass --with-dependencies or --here.
  unreadable-file:
    meaning: A binary is damaged, so its kernels are missing from every count. This is an error, and the exit status is 2.
    example: A download was cut off.
    fix: Build or fetch the file again.
  unopened-file:
    meaning: A file may hold binaries, and is of a kind that matrix does not open. This is a warning.
    example: A folder holds an .rpm, or a library that was compressed by itself as libapp.so.xz.
    fix: Unpack it, and inspect what it holds.
    acceptable: true
  undecoded-code:
    meaning: Some GPU code could not be decoded, so kernels may be missing from every count. This is a warning.
    example: A fatbin is damaged, or uses a compression that is newer than matrix.
    fix: Check the file against its source. If it is intact, upgrade matrix.
    acceptable: true
  elf-readers-disagree:
    meaning: With --thorough, matrix and the library LIEF read a file's ELF structure differently. This is a warning.
    example: A tool that rewrote the file left its section table out of step with its segments.
    fix: Check the file against its source, and check any tool that rewrote it.
    acceptable: true

Changes between two releases:
  lost-kernels:
    meaning: >-
      The earlier release had a kernel that the new one lacks, or a static link dropped it. `diff` and the gates fail on
      this. A library that lacks a kernel may fail, or may silently run a slower one.
    example: PyTorch's static cuDNN lost its tensor-core kernels, and convolutions ran four times slower.
    fix: >-
      List them with `matrix diff --kernels`. Restore those of a static link with `matrix minimize`. If the loss is meant,
      add {kernels = "PATTERN", reason = "Say why"} to `accept` under [tool.matrix], or list it in the file of --allow.
  gpu-dropped:
    meaning: >-
      The earlier release ran on a GPU, and the new one does not. That includes future GPUs, when the PTX is gone. This is an error.
    example: bitsandbytes 0.45.5 ran on the V100, and one library of 0.46.0 does not.
    fix: Build for the GPU again. If you do not ship for it, name the GPUs that you do ship for with --gpu.
    acceptable: true
  driver-raised:
    meaning: The new release needs a newer driver. This is an error, or a note if you name your oldest driver with --driver.
    example: A project moved from CUDA 12 to CUDA 13, and now needs driver 580 where 525 did.
    fix: Build with the earlier CUDA, or name the oldest driver that you support with --driver.
    acceptable: true
  system-raised:
    meaning: The new release needs a newer glibc or libstdc++. This is an error.
    example: A wheel was built in manylinux_2_28, where the last one was built in manylinux2014.
    fix: Build it in the same image as before.
    acceptable: true
  library-removed:
    meaning: A file with kernels is gone from the new release. This is a warning.
    example: bitsandbytes 0.46.0 no longer has libbitsandbytes_cuda117.so.
    fix: Check that the build still makes the file.
    acceptable: true
  grew:
    meaning: The upload grew by more than --growth allows. This is an error.
    example: A release adds an architecture and grows by 14%, with `--growth 5%`.
    fix: The tables by library and by cause say what grew. `matrix inspect --savings` says what each cut would save.
    acceptable: true
  not-compared:
    meaning: A part of one release could not be read, so a lost kernel could go unseen. This is an error.
    example: The new wheel holds a fatbin that cannot be decoded.
    fix: Run `matrix inspect` on that release, which says what could not be read.
    acceptable: true

Pruning and splitting:
  pruned-for-workload:
    meaning: >-
      This copy was pruned for one program. Other work stops at a stub, with a message. If it was pruned with
      --only-loaded-cubins, other work may instead fail or silently run slower. This is a warning.
    example: An environment was pruned for training a ResNet, and is then used for an FFT.
    fix: Check each program with `matrix prune --verify`, and add those that stop to the record.
    acceptable: true
  untraced-gpu:
    meaning: >-
      The copy is for a GPU on which the workload was not traced. A library may call other parts of itself there, and stop
      at a stub. This is a warning.
    example: A record from an H100 is used with `--gpu A100,H100`.
    fix: Run `matrix prune --record` on each GPU, with the same record.
  kept-library:
    meaning: A library stays although the workload did not call it, for the reason that is given. This is a note.
    example: Another file uses one of the library's variables, which a stub cannot stand in for.
    fix: Nothing is needed. If you know that it can go, use --leave-out.
  proprietary-library:
    meaning: One of NVIDIA's proprietary libraries was copied unchanged, since its licence forbids modifying it. This is a note.
    example: A wheel bundles cuBLAS, most of whose code is for other GPUs.
    fix: Depend on NVIDIA's package in place of bundling it, or let --workload leave it out whole.
  licence-restriction:
    meaning: You asked for a change that NVIDIA's licences do not allow without its permission. This is a warning.
    example: "`prune` was given --modify-nvidia-libraries."
    fix: Leave out that flag, unless NVIDIA has given you permission.
  unread-code:
    meaning: Some GPU code was kept whole, since it lies outside any fatbin or in a damaged one. This is a note.
    example: A library holds cubins as plain data, and loads them itself.
    fix: Only a rebuild with fewer architectures removes that code.
  embedded-code:
    meaning: A fatbin was kept whole, since the file may measure, check or unpack it as data. This is a note.
    example: A build turned a fatbin into a C array with bin2c.
    fix: Only a rebuild with fewer architectures removes that code.
  needs-driver:
    meaning: The pruned copy needs a newer driver than the original did. This is a note.
    example: "`--compress zstd` needs driver 550.54.14, where the original ran on 525."
    fix: Name your oldest driver with --driver, and `prune` makes no cut that it could not load.
  old-prefix:
    meaning: >-
      conda wrote the original environment's path into compiled files, which may look for their data there. This is a note.
    example: An environment in /opt/env was pruned to /opt/small, and /opt/env is then deleted.
    fix: Prune with `--prefix /opt/env`, and move the copy to that place.
  nvidia-base:
    meaning: The layers of NVIDIA's base image were left whole, as its licence asks. This is a note.
    example: An image starts FROM nvidia/cuda.
    fix: If the base ends at another layer, say so with --base-layers.
  smaller-base:
    meaning: The base image holds libraries that the image does not need, and that `prune` may not remove. This is a note.
    example: An image starts from a -devel tag of nvidia/cuda, and pip then installs CUDA again.
    fix: Build on a -base or -runtime tag, or on a plain system where pip brings CUDA.
  manifests-left-out:
    meaning: The image's signatures and attestations were left out, since they describe the original. This is a note.
    example: An image was built with `docker buildx`, which adds an attestation.
    fix: Sign the pruned image again.
  needs-engine:
    meaning: The image has layers in zstd, which need Docker 23, containerd 1.5 or Podman. This is a note.
    example: "`prune` was given `--layers zstd`."
    fix: Leave out that flag if older engines must load the image.
  looks-up-own-name:
    meaning: >-
      The package's code may ask for its own metadata by name, which fails once `split --as name` has renamed it. This is a warning.
    example: A module calls importlib.metadata.version("app"), and the wheel is now app-sm90.
    fix: Let that code catch PackageNotFoundError, or split with `--as version`.

Builds and programs in a matrix:
  axis-ignored:
    meaning: The artifacts hold other architectures than the `architectures` axis asks for, so the cells do not differ as meant.
    example: CMakeLists.txt sets CMAKE_CUDA_ARCHITECTURES itself.
    fix: Set it only where it is not defined yet, or pass $CUDAARCHS to the project's own option in `build`.
  prebuilt-artifact:
    meaning: An artifact came with the source, and the build left it as it was. No axis reached it.
    example: The folder dist/ holds a wheel from an earlier build.
    fix: Add it to the project's `ignore`.
  uncounted-library:
    meaning: An artifact needs a shared library that no size counts.
    example: The build linked a cuFFT that it found on the machine.
    fix: Add it to the project's `libraries`, or copy it in the build and add it to `artifacts`.
  import-fails:
    meaning: A wheel was built, and importing it fails.
    example: A PyTorch extension was compiled without one of its source files, and has an undefined symbol.
    fix: Compile or link what is missing. If it imports another package, add that to the project's `requirements`.
  swap-failed:
    meaning: The program did not run with the cell's library, so the cell has no time. This is an error.
    example: The cell has cuDNN 8.9, and the program needs cuDNN 9.
    fix: Choose versions with the major version that the program was built for, or vary the framework in place of the library.
  version-check-lifted:
    meaning: >-
      The framework refuses a library that is older than its own, so matrix set the variable that lifts that check. This is a note.
    example: PyTorch 2.11 brings cuDNN 9.19, and a cell runs it with 9.14.
    fix: If you ship the older library, set that variable too.
  skipped-by-program:
    meaning: The program exited with status 125, which says that it cannot judge this cell. This is a note.
    example: A script for `bisect` exits with 125 for a release that it cannot import.
    fix: Nothing is needed. `bisect` tries the releases beside it.

Causes of a slower case:
  sub-library-absent:
    meaning: The baseline loaded a part of cuDNN that this cell lacks, and other kernels ran.
    example: Without libcudnn_heuristic, a convolution takes seven times as long.
    fix: Ship that library. The report says what it costs.
  workspace-too-small:
    meaning: An algorithm that cuDNN ranked higher did not get its workspace.
    example: A Conv1d takes 28.6 ms with 32 MiB of workspace, and 1.2 ms with no limit.
    fix: Raise the workspace limit, or free GPU memory.
  kernel-missing:
    meaning: The kernel that the baseline ran is not in this cell's files.
    example: A static link dropped the archive member that holds a tensor-core kernel.
    fix: Use the link mode `minimal`, or `matrix minimize` for your own link. If `archs` cut it out, add this GPU there.
  kernel-not-chosen:
    meaning: The kernel that the baseline ran is there, and the library chose another.
    example: A new cuDNN's heuristic prefers a slower engine for one shape.
    fix: Try an exhaustive search, as torch.backends.cudnn.benchmark does. `matrix bisect` finds the release to report.
  ptx-jit:
    meaning: The kernel is there only as PTX, where the baseline ran a cubin.
    example: A build for `75-virtual` runs on an H100.
    fix: Build for this GPU's own architecture.
  no-tensor-cores:
    meaning: Most of the time went to kernels without tensor cores, going by their names.
    example: An fp16 convolution fell back to implicit_convolve_sgemm.
    fix: Check the other causes first. Then check the math mode, the layout, and that the channels are multiples of 8.
  transposes:
    meaning: Changes of layout took a tenth more of the time, and make up a third of the loss.
    example: A channels-first convolution takes 447 µs, and 189 µs channels-last.
    fix: Keep the tensors channels-last.
  host-time:
    meaning: A program's wall time grew, and its GPU time does not account for that.
    example: A new release takes longer to load, or to choose its algorithms.
    fix: Compare the time until the first kernel, and time a steady part with --from and --until.
  unknown:
    meaning: No cause was found. The text says whether the same kernels ran.
    example: The same kernels ran more slowly, as when another program shares the GPU.
    fix: Run it again on an idle GPU. If it stays, `matrix bisect` finds the release that brought it.
