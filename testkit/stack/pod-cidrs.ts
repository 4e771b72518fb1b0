import type { Kube } from './kube.js';

export const clusterCidr = '10.244.0.0/16';

const allRanges = Array.from({ length: 256 }, (_, index) => `10.244.${index}.0/24`);

/** Hands out the /24s of the cluster CIDR in order, as the controller manager would. */
export class PodCidrs {
  private readonly unused = new Set(allRanges);
  private readonly joining = new Set<string>();

  constructor(private readonly kube: Kube) {}

  /** Runs `createNode` with the chosen ranges, or else with the next free one. */
  async assign<T>(chosen: string | string[] | undefined, createNode: (ranges: string[]) => Promise<T>): Promise<T> {
    if (chosen === undefined && this.unused.size === 0) await this.reclaim();
    const ranges = [chosen ?? this.next()].flat();
    for (const range of ranges) {
      this.unused.delete(range);
      this.joining.add(range);
    }
    try {
      return await createNode(ranges);
    } finally {
      for (const range of ranges) this.joining.delete(range);
    }
  }

  private next(): string {
    const [range] = this.unused;
    if (!range) throw new Error(`${clusterCidr} is full: join with a podCIDR of your own, or with podCIDR: []`);
    return range;
  }

  private async reclaim(): Promise<void> {
    const joiningBefore = [...this.joining];
    const held = (await this.kube.listNodes()).flatMap((node) => node.spec?.podCIDRs ?? []);
    // A concurrent join has refilled the pool meanwhile.
    if (this.unused.size > 0) return;
    const taken = new Set([...joiningBefore, ...held, ...this.joining]);
    for (const range of allRanges) if (!taken.has(range)) this.unused.add(range);
  }
}
