# The chart makes no Secret and takes no secret as a value. It names Secrets of the namespace.

# Built from deploy/container/Containerfile. The tag defaults to the chart's appVersion.
image:
  repository: tunerd
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

store:
  # postgresql://USER@HOST/DATABASE, with no password.
  url: ""
  password: {secret: "", key: password}
  # In place of both: a Secret with the whole URL.
  urlFrom: {secret: "", key: uri}

adminToken: {secret: "", key: token}

# A Secret of the type kubernetes.io/tls. Every node then serves HTTPS.
tls: {secret: ""}

service:
  type: ClusterIP
  port: 7150
  annotations: {}

# For every pod. `front` and each pool take these keys too: maps are merged, and lists replaced.
common:
  # tunerd's settings, by name.
  settings:
    log-format: json
  env: []
  volumes: []
  volumeMounts: []
  # Holds /tmp: the workers' scratch folders, and uploads on their way to the store.
  scratchSize: 16Gi
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  runtimeClassName: ""
  # These meet the "restricted" Pod Security Standard. The sandbox needs no privilege.
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 750
    runAsGroup: 750
    fsGroup: 750
    seccompProfile: {type: RuntimeDefault}
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}

# Front nodes have no devices. They serve the API, the dashboard and lookups.
front:
  replicas: 2
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 4Gi}

# What a pool has unless it says otherwise.
poolDefaults:
  # The pool's class of devices, as `tunectl devices` shows it. Scaling needs it, and a pod that
  # lands on another class does not start.
  class: ""
  # With a count of 0 the pool tunes on its processors.
  gpu: {resource: nvidia.com/gpu, count: 1}
  # Without a scaler.
  replicas: 1
  scaling:
    # none, keda or hpa.
    scaler: none
    # An hpa keeps at least one.
    min: 0
    max: 8
    # How long pods stay once the queue no longer wants them.
    idleSeconds: 300
  resources:
    requests: {cpu: "8", memory: 32Gi}
    limits: {memory: 32Gi}

# By name. For example:
#   h100:
#     class: cuda-2330-sm90-132sm-80g
#     nodeSelector: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3}
#     scaling: {scaler: keda, max: 16}
pools: {}

keda:
  # A token with the role read, with which KEDA asks the front nodes for the queues.
  token: {secret: "", key: token}
  pollSeconds: 15

hpa:
  # The external metric that gives the jobs in flight, with the label `device`.
  metric: tunerd_jobs_in_flight
