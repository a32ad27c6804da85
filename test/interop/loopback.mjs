// Preloaded into servers that would listen on every interface. It moves them to a
// free loopback port, and prints that.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (...args) {
  this.once("listening", () => console.log(`loopback port ${this.address().port}.`));
  return listen.call(this, 0, "127.0.0.1", args.find((arg) => typeof arg === "function"));
};
