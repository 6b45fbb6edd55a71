# All three images. Each is Node and one folder, which is the build's context. In the folder that "npm run release" makes:
#   docker build -f Dockerfile --target forwarder -t fleetmend-forwarder:0.1.0 images/forwarder
#   docker build -f Dockerfile --target agent -t fleetmend-agent:0.1.0 images/forwarder
#   docker build -f Dockerfile --target backend -t fleetmend-backend:0.1.0 images/backend
# The package has the first two's folder too, as dist/forwarder.
FROM node:24-slim AS base
COPY . /app

FROM base AS backend
# For the root group too, in which OpenShift puts the user that it chooses.
RUN install -d -o 65532 -g 0 -m 770 /data
USER 65532:65532
ENV FLEETMEND_DATA_DIR=/data/fleetmend
VOLUME /data
EXPOSE 7480
ENTRYPOINT ["node", "/app/fleetmend.js"]
CMD ["serve", "--host", "0.0.0.0"]

FROM base AS agent
USER 65532:65532
EXPOSE 7483
ENTRYPOINT ["node", "/app/index.mjs"]
CMD ["agent", "--host", "0.0.0.0"]

# The default. With "agent" as its first argument it is the agent too, so the chart needs only this one.
FROM base AS forwarder
USER 65532:65532
EXPOSE 7481
ENTRYPOINT ["node", "/app/index.mjs"]
