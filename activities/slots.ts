// An activity holds a slot while it waits for a lock or for request budget. These limits keep slots free for work
// that ends an outage, for new Nodes and for Robot. Work that is turned away waits on its workflow's timer instead.

/** How many activities the worker runs at once. Each running activity sends heartbeats, which an embedded Temporal must keep up with. */
export const ACTIVITY_SLOTS = 600;
/** How many of those may go to ordinary work on Nodes and Services. */
export const ORDINARY_SLOTS = 400;
/** How many of those may wait for a lock: a full network's routes, and as many targets. */
export const MAX_QUEUED = 200;

/** The work was not begun, and should be asked for again at the date `retryAt`. */
export class NoRoom extends Error {
  readonly reason: string = 'Queued';

  constructor(
    message: string,
    readonly retryAt: number,
  ) {
    super(message);
  }
}

/** See hetzner/shares.ts. */
export class ShareSpent extends NoRoom {
  override readonly reason = 'RequestShareSpent';

  constructor(hourlyLimit: number, retryAt: number) {
    super(
      `This object has used up its share of the project's ${hourlyLimit} requests an hour, so its changes are slowed down. Run "lotse history" to see what keeps changing, such as a pod that moves between Nodes`,
      retryAt,
    );
  }
}
