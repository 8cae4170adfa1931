apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fanbus
spec:
  replicas: 3
  serviceName: fanbus-peers
  podManagementPolicy: Parallel
  # A rolling update goes on only once the new pod has stayed ready this long.
  minReadySeconds: 10
  selector: &pods
    matchLabels:
      app.kubernetes.io/name: fanbus
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fanbus
    spec:
      # Or the Service named fanbus would set FANBUS_PORT=tcp://...
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The pre-stop delay, drain-time, member-timeout and 8s to say goodbye come to 19s.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: *pods
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: fanbus
          image: fanbus
          args: [--config, /etc/fanbus/fanbus.yaml]
          ports:
            - {name: redis, containerPort: 6379}
            - {name: bus, containerPort: 7379}
            - {name: http, containerPort: 8379}
          # /healthz answers while the store is checked, so this need not grow with the store.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 30
          # An update waits until this pod's copy of the queues counts towards a majority again.
          readinessProbe:
            httpGet: {path: /readyz/store, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          # A Service cuts no connections, so a frozen pod's clients wait until this kills it.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
            # A node that does not answer cannot drain either.
            terminationGracePeriodSeconds: 1
          lifecycle:
            # New clients still come until every host has heard that this pod is going.
            preStop:
              exec:
                command: [sleep, "5"]
          # No CPU limit: a throttled node would delay the replies of all the others.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /etc/fanbus, readOnly: true}
            - {name: secrets, mountPath: /run/fanbus, readOnly: true}
            - {name: data, mountPath: /var/lib/fanbus}
      volumes:
        - name: settings
          configMap:
            name: fanbus
        - name: secrets
          secret:
            secretName: fanbus
            defaultMode: 288  # r--r-----
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # A refill keeps two stores of max-queue-size, beside the log: see docs/kubernetes.md.
        resources:
          requests: {storage: 3Gi}
