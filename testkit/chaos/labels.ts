// The Hetzner labels that the manual names. They are spelt out here, because the checker imports nothing from Lotse.
export const OWNER_LABEL = 'hcloud-ccm/service-uid';
export const SERVICE_LABEL = 'lotse/service';
export const SHARED_LABEL = 'lotse/shared';
export const REPLACES_LABEL = 'lotse/replaces';
export const RETAINED_LABEL = 'lotse/retained';
export const NODE_GROUP_LABEL = 'hcloud/node-group';
export const ALLOW_LABEL = 'lotse/allow';
