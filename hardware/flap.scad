// A flap and its servo mount, laid out for printing. Lengths are in mm; measure your own servo and horn first.
// openscad -D 'part="flap"' -D flap_width=60 -o flap.stl flap.scad

part = "both"; // [both, flap, mount]
flap_length = 50;  // along the item's way
flap_width = 45;   // the widest item, and 10 to spare
flap_thickness = 1.6;
lip_height = 8;
servo_body = [22.2, 11.8];  // an SG90's, seen along its shaft
servo_screw_pitch = 27.8;
horn_screw_offsets = [7, 13];  // from the shaft
frame_screw = 3.4;
wall = 3;
clearance = 0.4;

$fn = 40;
hub_radius = 8;

// The shaft passes through the flap's middle, which keeps it balanced and quick.
module flap() {
    translate([-flap_length / 2, 0, 0]) {
        cube([flap_length, flap_width, flap_thickness]);
        translate([0, flap_width - flap_thickness, 0]) cube([flap_length, flap_thickness, lip_height]);
    }
    translate([0, wall, 0]) rotate([90, 0, 0]) linear_extrude(wall) difference() {
        hull() {
            translate([-flap_length / 2, 0]) square([flap_length, lip_height]);
            translate([0, hub_radius]) circle(hub_radius);
        }
        translate([0, lip_height - 2.5]) {
            circle(d = 5);  // lets a screwdriver reach the horn's own screw
            for (offset = horn_screw_offsets, side = [-1, 1]) translate([side * offset, 0]) circle(d = 1.6);
        }
    }
}

// The slots let the flap be moved nearer to the belt's end, or further.
module mount() {
    plate = [servo_screw_pitch + 12, servo_body.y + 22];
    foot_height = 28;
    linear_extrude(wall) difference() {
        translate([-plate.x / 2, 0]) square(plate);
        translate([0, plate.y - servo_body.y / 2 - 5]) {
            square(servo_body + 2 * [clearance, clearance], center = true);
            for (side = [-1, 1]) translate([side * servo_screw_pitch / 2, 0]) circle(d = 1.8);
        }
    }
    translate([0, wall, 0]) rotate([90, 0, 0]) linear_extrude(wall) difference() {
        translate([-plate.x / 2, 0]) square([plate.x, foot_height]);
        for (side = [-1, 1]) hull() for (height = [9, foot_height - 6])
            translate([side * plate.x / 4, height]) circle(d = frame_screw);
    }
    for (x = [-plate.x / 2, plate.x / 2 - wall]) translate([x, 0, 0]) rotate([90, 0, 90])
        linear_extrude(wall) polygon([[0, 0], [14, 0], [0, 14]]);
}

if (part != "mount") flap();
if (part != "flap") translate([part == "both" ? flap_length / 2 + 35 : 0, 0, 0]) mount();
