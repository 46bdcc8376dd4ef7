/** A growing list of numbers that lies outside the JavaScript heap, whose size is limited. */
export class NumberList<T extends Int32Array | Float64Array> {
  length = 0;
  private buffer: T;

  constructor(private readonly Kind: new (length: number) => T) {
    this.buffer = new Kind(1024);
  }

  push(value: number): void {
    if (this.length === this.buffer.length) {
      const larger = new this.Kind(2 * this.length);
      larger.set(this.buffer);
      this.buffer = larger;
    }
    this.buffer[this.length++] = value;
  }

  at(index: number): number {
    return this.buffer[index];
  }

  /** A view, which a later `push` leaves behind. */
  values(): T {
    return this.buffer.subarray(0, this.length) as T;
  }
}
