// The guest's network, which QEMU emulates. Outside the guest these addresses exist only in the run's own namespace.

export const networkRange = '10.0.0.0/16';
export const gatewayIP = '10.0.0.1';
export const nodeName = 'node-1';
export const nodeIP = '10.0.0.2';
/** Of the API server and the simulator, which are all that the guest can reach. */
export const outsideIP = '10.0.0.10';

export const clusterCIDR = '10.244.0.0/16';
export const ports = { apiServer: 6443, hetzner: 4000, kubelet: 10250, nodePort: 30080 };

/** Serves as the sandbox of every pod, as the CNI's installer and as a Service's backend. */
export const busyboxImage = 'localhost/busybox:guest';
