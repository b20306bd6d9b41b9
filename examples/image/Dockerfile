# Installs PyTorch, and ships only what one workload needs of it on an H100. The build needs no GPU.
#
# Beside this file, put:
#   matrix/          made by `scripts/pack matrix`
#   workload.json    made on a machine with that GPU, in an environment with the same requirements:
#                    matrix prune .venv --record workload.json -- .venv/bin/python train.py
ARG BASE=python:3.12-slim

FROM $BASE AS build
COPY requirements.txt /
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir --requirement /requirements.txt
COPY matrix /opt/matrix
COPY workload.json /
# The copy will take the original's place, so its scripts must name that path.
RUN /opt/matrix/bin/matrix prune /opt/venv --gpu H100 --from-record /workload.json --prefix /opt/venv --out /pruned

FROM $BASE
COPY --from=build /pruned /opt/venv
ENV PATH=/opt/venv/bin:$PATH
COPY train.py /app/
CMD ["python", "/app/train.py"]
