// All that Lotse loads of @kubernetes/client-node. The build bundles this file, which leaves out the generated clients:
// their hundreds of modules would cost each start most of a second.
export { KubeConfig } from '@kubernetes/client-node';
