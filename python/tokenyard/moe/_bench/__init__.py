"""The measurements behind `tokenyard bench moe`, which checks their flags and prints them."""
