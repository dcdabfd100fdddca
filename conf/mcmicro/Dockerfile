# The image with a model built in, for clouds. Build it in the folder that `design` wrote.
ARG LEANPLEX=leanplex:0.2.0
FROM $LEANPLEX
COPY model.leanplex /model.leanplex
