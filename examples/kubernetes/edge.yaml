apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: edge}
  template:
    metadata:
      labels: {app: edge}
    spec:
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, fsGroup: 65532}
      containers:
        - name: edge
          image: edge
          ports:
            - {name: http, containerPort: 8080}
            - {name: operator, containerPort: 9090}
          # edge answers only once its configuration has loaded and started.
          readinessProbe:
            httpGet: {path: /ready, port: operator}
            periodSeconds: 2
            timeoutSeconds: 2
          # Lenient, because a restart under overload only makes that worse.
          livenessProbe:
            httpGet: {path: /ready, port: operator}
            timeoutSeconds: 5
            failureThreshold: 6
          # edge goes on serving while the pod is taken out of the Service. Then the image's
          # STOPSIGNAL, QUIT, lets the requests in progress finish. sleep needs Kubernetes 1.30.
          lifecycle:
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: conf, mountPath: /srv/edge/conf, readOnly: true}
            - {name: run, mountPath: /srv/edge/run}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: conf, configMap: {name: edge}}
        - {name: run, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: edge
spec:
  selector: {app: edge}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: edge
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: edge}
