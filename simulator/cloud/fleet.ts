// What a project makes servers from, and how making them goes wrong. Tests use this class directly, as `sim.fleet`.
import type { Allocator } from '../allocator.js';
import { timestamp } from './actions.js';
import type { Failure, Image, Resource } from './records.js';

/** A server has started from a newly written disk, after its creation or a rebuild. */
export interface Boot {
  id: number;
  name: string;
  image: number;
  userData?: string;
}

const systemImages = ['debian-13', 'ubuntu-24.04'];

export class Fleet {
  /** Hetzner's own images have the same low IDs in every project. */
  images: Image[] = systemImages.flatMap((name, index) =>
    (['x86', 'arm'] as const).map((architecture, offset) => ({
      id: 1001 + 2 * index + offset,
      type: 'system' as const,
      name,
      architecture,
      labels: {},
      created: '2026-01-01T00:00:00Z',
    })),
  );
  readonly firewalls: Resource[] = [];
  readonly placementGroups: Resource[] = [];
  readonly sshKeys: Resource[] = [];
  /** The project's quota. */
  maxServers = Infinity;
  /** The next creations get their 201, and then their action ends in these errors. Each leaves a server that is off. */
  readonly failedCreations: Failure[] = [];
  private readonly soldOutIn = new Set<string>();
  private readonly listeners = new Set<(boot: Boot) => void>();

  constructor(private readonly allocator: Allocator) {}

  /** Each is a second newer than the one before, because Hetzner's dates count whole seconds. */
  addSnapshot({ labels = {}, architecture = 'x86' }: Partial<Pick<Image, 'labels' | 'architecture'>> = {}): Image {
    const newest = Math.max(...this.images.map(({ created }) => Date.parse(created)));
    const created = timestamp(Math.max(Date.now(), newest + 1000));
    const image: Image = { id: this.allocator.id(), type: 'snapshot', name: null, architecture, labels, created };
    this.images.push(image);
    return image;
  }

  removeImage(id: number): void {
    this.images = this.images.filter((image) => image.id !== id);
  }

  add(kind: 'firewalls' | 'placementGroups' | 'sshKeys', name: string): Resource {
    const resource = { id: this.allocator.id(), name, labels: {}, created: timestamp() };
    this[kind].push(resource);
    return resource;
  }

  /** The catalogue goes on showing the type as available, as Hetzner's is known to. Returns how to restock it. */
  sellOut(serverType: string, location: string): () => void {
    this.soldOutIn.add(`${serverType}/${location}`);
    return () => void this.soldOutIn.delete(`${serverType}/${location}`);
  }

  isSoldOut(serverType: string, location: string): boolean {
    return this.soldOutIn.has(`${serverType}/${location}`);
  }

  /** A server joins a cluster only if a listener registers its Node. Returns how to stop listening. */
  onBoot(listener: (boot: Boot) => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  announce(boot: Boot): void {
    for (const listener of this.listeners) listener(boot);
  }
}
