/** A growing list of numbers that lies outside the JavaScript heap, whose size is limited. */
export class NumberList {
  length = 0;
  private buffer = new Float64Array(1024);

  push(value: number): void {
    if (this.length === this.buffer.length) {
      const larger = new Float64Array(2 * this.length);
      larger.set(this.buffer);
      this.buffer = larger;
    }
    this.buffer[this.length++] = value;
  }

  at(index: number): number {
    return this.buffer[index];
  }

  /** A view, which a later `push` leaves behind. */
  values(): Float64Array {
    return this.buffer.subarray(0, this.length);
  }
}
