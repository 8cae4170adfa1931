# Gives a shell on the volume of a node that is stopped. docs/kubernetes.md fills in IMAGE and POD.
apiVersion: v1
kind: Pod
metadata:
  name: fanbus-recovery
spec:
  enableServiceLinks: false
  automountServiceAccountToken: false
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
      image: IMAGE
      command: [sh, -c, "trap 'exit 0' TERM; sleep infinity & wait"]
      # With the image's own address, fanbus would ask for a password even to recover a store.
      env:
        - {name: FANBUS_BIND, value: localhost}
      resources:
        limits: {memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - {name: data, mountPath: /var/lib/fanbus}
  volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data-POD
