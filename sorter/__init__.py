"""The appliance: watches belts, judges each item and turns a flap to send it to its bin."""
