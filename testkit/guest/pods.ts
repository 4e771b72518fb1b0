// What runs on the Node besides Lotse. Both pods are on the host's network, as they start before any CNI.
import { busyboxImage } from './addresses.js';

function busyboxPod(name: string, script: string, hostPath?: string): object {
  const container = { name, image: busyboxImage, imagePullPolicy: 'Never', command: ['/busybox', 'sh', '-c', script] };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { app: name } },
    spec: {
      hostNetwork: true,
      restartPolicy: 'OnFailure',
      automountServiceAccountToken: false,
      tolerations: [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists' }],
      containers: [{ ...container, volumeMounts: [{ name: 'files', mountPath: '/files' }] }],
      volumes: [{ name: 'files', ...(hostPath ? { hostPath: { path: hostPath } } : { emptyDir: {} }) }],
    },
  };
}

/** Answers `hello` on port 8080. It does not tolerate the taint that Lotse removes. */
export const webPod = busyboxPod('web', 'echo hello >/files/index.html && exec /busybox httpd -f -p 8080 -h /files');

export function cniPod(podCIDR: string): object {
  const ipam = { type: 'host-local', subnet: podCIDR, routes: [{ dst: '0.0.0.0/0' }] };
  const config = { cniVersion: '1.0.0', name: 'pods', plugins: [{ type: 'ptp', ipMasq: true, ipam }] };
  return busyboxPod('cni', `echo '${JSON.stringify(config)}' >/files/10-pods.conflist`, '/etc/cni/net.d');
}
