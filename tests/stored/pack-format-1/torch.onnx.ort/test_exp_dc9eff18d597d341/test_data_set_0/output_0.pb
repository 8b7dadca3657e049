Bexp_1JU•
>