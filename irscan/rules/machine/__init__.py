"""The rules on machine code. They share their ids and explanations with the rules on IR."""
