// HCCM's names for three kinds of work, which its users have dashboards and alerts for.
export interface Wording {
  /** The label of `cloud_controller_manager_operations_total`. */
  operation: string;
  /** Reasons of Events. */
  failure: string;
  success: string;
}

export const wording: Record<'ensure' | 'targets' | 'release', Wording> = {
  ensure: {
    operation: 'hcloud/loadBalancers.EnsureLoadBalancer',
    failure: 'SyncLoadBalancerFailed',
    success: 'EnsuredLoadBalancer',
  },
  targets: {
    operation: 'hcloud/loadBalancers.UpdateLoadBalancer',
    failure: 'UpdateLoadBalancerFailed',
    success: 'UpdatedLoadBalancer',
  },
  release: {
    operation: 'hcloud/loadBalancers.EnsureLoadBalancerDeleted',
    failure: 'DeleteLoadBalancerFailed',
    success: 'DeletedLoadBalancer',
  },
};
