import { ApiError } from './errors.js';
import type { Resource } from './records.js';

/** A project's resources of one kind. */
export class Collection<Item extends Resource> {
  private readonly items = new Map<number, Item>();

  /** `kind` is the API's name for one of them, such as `load_balancer`. */
  constructor(readonly kind: string) {}

  all(): Item[] {
    return [...this.items.values()];
  }

  find(id: number): Item | undefined {
    return this.items.get(id);
  }

  get(id: number): Item {
    const item = this.find(id);
    if (!item) throw new ApiError('not_found', `${this.kind} with ID '${id}' not found`);
    return item;
  }

  add(item: Item): void {
    if (this.items.has(item.id)) throw new Error(`${this.kind} ${item.id} exists`);
    this.items.set(item.id, item);
  }

  remove(id: number): void {
    this.items.delete(id);
  }

  requireFreeName(name: string, exceptId?: number): void {
    if (this.all().some((item) => item.name === name && item.id !== exceptId)) {
      throw new ApiError('uniqueness_error', `${this.kind} name is already used`, { fields: [{ name: 'name' }] });
    }
  }
}
