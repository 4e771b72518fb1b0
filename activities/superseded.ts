/** Thrown in place of a write that, by the time it could go out, was no longer planned. */
export class Superseded extends Error {}
