# Temporal on PostgreSQL with its UI (http://127.0.0.1:8234), and Lotse as its worker. See docs/install.md.
#
#   docker compose --profile simulated up --build    a simulated Hetzner and a Kubernetes API; needs no account
#   docker compose --profile hetzner up --build      your project and your cluster
#
# Nothing here asks for a password, so every port is published on loopback only.
name: lotse

x-lotse: &lotse
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  restart: on-failure

services:
  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: temporal
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, for the server that sets a new database up listens only on a socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  temporal-schemas:
    image: temporalio/admin-tools:1.30.6
    depends_on:
      postgres: { condition: service_healthy }
    entrypoint: [sh, /compose/set-up-schemas.sh]
    environment:
      SQL_PASSWORD: temporal
    volumes: ['./compose:/compose:ro']

  # Temporal upgrades its data by one minor version at a time, so skip none here.
  temporal:
    image: temporalio/server:1.30.6
    depends_on:
      temporal-schemas: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /compose/dynamic-config.yaml
    volumes: ['./compose:/compose:ro']
    ports: ['127.0.0.1:7233:7233']
    healthcheck:
      test: [CMD, nc, -z, localhost, '7233']
      interval: 2s
      retries: 60

  temporal-namespace:
    image: temporalio/admin-tools:1.30.6
    depends_on:
      temporal: { condition: service_healthy }
    # The server opens its port a moment before it answers.
    entrypoint:
      - sh
      - -c
      - until temporal operator namespace describe -n default; do temporal operator namespace create -n default; sleep 1; done
    environment:
      TEMPORAL_ADDRESS: temporal:7233

  temporal-ui:
    image: temporalio/ui:2.52.1
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # The UI is served over plain HTTP, and sending a signal needs the cookie.
      TEMPORAL_CSRF_COOKIE_INSECURE: 'true'
    ports: ['127.0.0.1:8234:8080']

  worker:
    <<: *lotse
    profiles: [hetzner]
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
    # Whoever may read the kubeconfig.
    user: ${LOTSE_UID:-65532}
    command: [run, --kubeconfig=/kubeconfig, '--cluster-cidr=${LOTSE_CLUSTER_CIDR:-}']
    # Those without a value come from your shell, so that the worker does what `lotse plan` showed there.
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      HCLOUD_TOKEN:
      HCLOUD_ENDPOINT:
      HCLOUD_DEBUG:
      HCLOUD_NETWORK:
      HCLOUD_NETWORK_DISABLE_ATTACHED_CHECK:
      HCLOUD_NETWORK_ROUTES_ENABLED:
      HCLOUD_INSTANCES_ADDRESS_FAMILY:
      HCLOUD_INSTANCES_ZONE_LABEL_ENABLED:
      HCLOUD_SERVER_CACHE_MODE:
      HCLOUD_SERVER_CACHE_MAX_AGE:
      HCLOUD_LOAD_BALANCERS_ENABLED:
      HCLOUD_LOAD_BALANCERS_ALGORITHM_TYPE:
      HCLOUD_LOAD_BALANCERS_DISABLE_IPV6:
      HCLOUD_LOAD_BALANCERS_DISABLE_PRIVATE_INGRESS:
      HCLOUD_LOAD_BALANCERS_DISABLE_PUBLIC_NETWORK:
      HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_INTERVAL:
      HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_RETRIES:
      HCLOUD_LOAD_BALANCERS_HEALTH_CHECK_TIMEOUT:
      HCLOUD_LOAD_BALANCERS_LOCATION:
      HCLOUD_LOAD_BALANCERS_NETWORK_ZONE:
      HCLOUD_LOAD_BALANCERS_PRIVATE_SUBNET_IP_RANGE:
      HCLOUD_LOAD_BALANCERS_TYPE:
      HCLOUD_LOAD_BALANCERS_USES_PROXYPROTOCOL:
      HCLOUD_LOAD_BALANCERS_USE_PRIVATE_IP:
      LOTSE_LOAD_BALANCERS_ALLOW_EMPTY:
      LOTSE_LOAD_BALANCERS_CHANGE_TIMEOUT:
      LOTSE_LOAD_BALANCERS_DELETE_PROTECTION:
      LOTSE_LOAD_BALANCERS_DRAIN_CORDONED:
      LOTSE_LOAD_BALANCERS_LABELS:
      LOTSE_LOAD_BALANCERS_LOCAL_TRAFFIC:
      LOTSE_LOAD_BALANCERS_MAX_TYPE:
      LOTSE_LOAD_BALANCERS_MOVE:
      LOTSE_LOAD_BALANCERS_MOVE_OVERLAP:
      LOTSE_LOAD_BALANCERS_RETAIN:
      LOTSE_LOAD_BALANCERS_ROBOT_TARGET_FAMILY:
      LOTSE_LOAD_BALANCERS_ROLL_BACK:
      LOTSE_LOAD_BALANCERS_STRICT_SOURCE_RANGES:
      LOTSE_LOAD_BALANCERS_TARGET_SELECTOR:
      ROBOT_ENABLED:
      ROBOT_USER:
      ROBOT_PASSWORD:
      ROBOT_ENDPOINT:
      ROBOT_CACHE_TIMEOUT:
      ROBOT_RATE_LIMIT_WAIT_TIME:
      ROBOT_FORWARD_INTERNAL_IPS:
      LOTSE_ROBOT_PROVIDER_ID_FORMAT:
      LOTSE_ROBOT_NAME_MISMATCH:
      LOTSE_ROBOT_HOUR:
      LOTSE_MODE:
      LOTSE_OBSERVE_ROBOT:
      LOTSE_SERVER_DOMAIN:
      LOTSE_NODE_IP_RANGES:
      LOTSE_SERVER_LABELS:
      LOTSE_LOAD_BALANCER_CLASS:
      LOTSE_LOAD_BALANCER_CLASS_ONLY:
      LOTSE_KEEP_LAST_TARGETS:
      LOTSE_SHARED_NAMESPACES:
      LOTSE_ADDRESS_NAMESPACES:
      LOTSE_METALLB_NAMESPACE:
      LOTSE_CILIUM_NAMESPACE:
      LOTSE_AUTOSCALER_CONFIGMAP:
      LOTSE_AUTOSCALER_NAMESPACE:
      LOTSE_AUTOSCALER_DEPLOYMENT:
      LOTSE_AUTOSCALER_VERSION:
      LOTSE_POOLS:
      LOTSE_FENCE:
      LOTSE_FENCE_AFTER:
      LOTSE_REPAIR:
      LOTSE_REPAIR_AFTER:
      LOTSE_REPAIR_TIMEOUT:
      NODE_NAME:
      LOTSE_SWEEP_INTERVAL:
      LOTSE_DIRECT_PATH_AFTER:
      LOTSE_HISTORY_RETENTION:
      LOTSE_LOG_LEVEL:
    volumes:
      # Never ~/.kube/config by default: Lotse would take charge of whichever cluster is current.
      - type: bind
        source: ${LOTSE_KUBECONFIG:-/dev/null}
        target: /kubeconfig
        read_only: true
        bind: { create_host_path: false }
    ports: ['127.0.0.1:8233:8233']

  simulated-worker:
    <<: *lotse
    profiles: [simulated]
    depends_on:
      temporal-namespace: { condition: service_completed_successfully }
      simulator: { condition: service_started }
      kubernetes: { condition: service_started }
    command: [run, --kubeconfig=/compose/kubeconfig.yaml, --cluster-cidr=10.244.0.0/16]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      HCLOUD_ENDPOINT: http://simulator:4000/v1
      ROBOT_ENDPOINT: http://simulator:4001
      HCLOUD_TOKEN: '0000000000000000000000000000000000000000000000000000000000000000'
      HCLOUD_NETWORK: lotse-demo
      HCLOUD_LOAD_BALANCERS_LOCATION: fsn1
      HCLOUD_LOAD_BALANCERS_TYPE: lb11
    volumes: ['./compose:/compose:ro']
    # The same port as `worker`, so that two clusters cannot use the one Temporal namespace at once.
    ports: ['127.0.0.1:8233:8233']

  # Starts with the network lotse-demo and the servers node-1 to node-3.
  simulator:
    <<: *lotse
    profiles: [simulated]
    entrypoint: [node, /opt/lotse/dist/simulator/main.js]
    environment:
      SIMULATOR_HOST: 0.0.0.0
      SIMULATOR_CLOUD_PORT: 4000
      SIMULATOR_ROBOT_PORT: 4001
    ports: ['127.0.0.1:4000:4000']

  # Forgets all when it stops, as the simulator does.
  etcd:
    image: registry.k8s.io/etcd:3.6.4-0
    profiles: [simulated]
    entrypoint: [etcd]
    command:
      - --data-dir=/scratch/etcd
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
      - --listen-peer-urls=http://127.0.0.1:2380
    tmpfs: [/scratch]

  kubernetes:
    image: registry.k8s.io/kube-apiserver:v1.34.1
    profiles: [simulated]
    depends_on: [etcd]
    restart: on-failure
    entrypoint: [kube-apiserver]
    command:
      - --etcd-servers=http://etcd:2379
      - --bind-address=0.0.0.0
      - --secure-port=6443
      - --advertise-address=127.0.0.1
      - --endpoint-reconciler-type=none
      - --service-cluster-ip-range=10.96.0.0/16
      - --token-auth-file=/compose/tokens.csv
      - --authorization-mode=RBAC
      # The server makes itself a key there, which then serves for ServiceAccounts too.
      - --cert-dir=/scratch/certs
      - --service-account-key-file=/scratch/certs/apiserver.key
      - --service-account-signing-key-file=/scratch/certs/apiserver.key
      - --service-account-issuer=https://kubernetes:6443
    volumes: ['./compose:/compose:ro']
    tmpfs: [/scratch]
    ports: ['127.0.0.1:6443:6443']

  # Plays the kubelets and a user. It fails, and is started again, until the API server is up.
  seed:
    image: registry.k8s.io/kubectl:v1.34.1
    profiles: [simulated]
    depends_on: [kubernetes]
    restart: on-failure
    command: [apply, --kubeconfig=/compose/kubeconfig.yaml, --filename=/compose/cluster.yaml]
    volumes: ['./compose:/compose:ro']

volumes:
  postgres:
